# A folder for each wire format. The first also words errors where a request's format is unknown.
wire_formats = ['anthropic', 'openai', 'openai-chat', 'gemini']

rows = []
dialect_sources = files('dialect.c')
format_sources = files('allowlist.c', 'format.c', 'reply.c', 'sse.c')
foreach name : wire_formats
  rows += 'F(@0@)'.format(name.underscorify())
  dialect_sources += files(name / 'dialect.c')
  format_sources += files(name / 'allowed.c', name / 'format.c')
endforeach
configure_file(output: 'list.h', configuration: {'FORMATS(F)': ' '.join(rows)})

# For the programs that look into a CLI's requests: ezaf-agent and ezaf-reader.
vendor_dialects = declare_dependency(
  dependencies: proto,
  link_with: static_library('vendor-dialects', dialect_sources, dependencies: proto),
)

# For the adapter alone. It turns JSON into JSON, and knows neither the key nor the network.
vendor_formats = declare_dependency(
  dependencies: proto,
  link_with: static_library('vendor-formats', format_sources, dependencies: proto),
)
