sources += files('head.c', 'proxy.c', 'publish.c', 'relay.c')
