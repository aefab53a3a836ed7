filters = custom_target(output: 'adapter-filters.c', capture: true,
  command: executable('adapter-filters', 'filter.c', dependencies: filter_gen))
needs = [proto, dependency('libcurl', version: '>= 7.84', include_type: 'system')]

adapter_main = files('main.c')
adapter = declare_dependency(
  dependencies: needs,
  link_with: static_library('adapter', filters,
    'adapter.c', 'call.c', 'confine.c', 'conversation.c', 'endpoint.c', 'failure.c', 'format.c',
    'http.c', 'key.c', 'reply.c', 'sse.c',
    'vendors/anthropic.c', 'vendors/gemini.c', 'vendors/openai.c', 'vendors/openai-chat.c',
    dependencies: needs),
)
