sources += files('dialect.c', 'earlier.c', 'gateway.c', 'http.c')
