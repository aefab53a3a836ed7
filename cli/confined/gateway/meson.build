sources += files('earlier.c', 'gateway.c', 'http.c')
needs += vendor_dialects
