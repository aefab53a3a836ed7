sources += files('head.c', 'proxy.c', 'proxy_head.c', 'publish.c', 'relay.c')
needs += cc.find_library('http_parser', has_headers: 'http_parser.h', static: link_in)
