adapter_main = files('main.c')
adapter = declare_dependency(
  dependencies: [proto, http],
  link_with: static_library('adapter',
    'adapter.c', 'call.c', 'conversation.c', 'endpoint.c', 'failure.c', 'format.c',
    'key.c', 'raw.c', 'reply.c', 'allowlist.c', 'sse.c',
    'allowed/anthropic.c', 'allowed/gemini.c', 'allowed/openai.c', 'allowed/openai-chat.c',
    'vendors/anthropic.c', 'vendors/gemini.c', 'vendors/openai.c', 'vendors/openai-chat.c',
    dependencies: [proto, http]),
)
