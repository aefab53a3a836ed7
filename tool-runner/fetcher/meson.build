fetcher_main = files('main.c')
fetcher = declare_dependency(
  dependencies: [proto, http],
  link_with: static_library('fetcher',
    'address.c', 'connect.c', 'fetch.c', 'fetcher.c', 'route.c',
    dependencies: [proto, http]),
)
