# A folder for each wire format. The first also words errors where a request's format is unknown.
formats = ['anthropic', 'openai', 'openai-chat', 'gemini']

rows = []
dialect_sources = files('dialect.c')
foreach name : formats
  rows += 'F(@0@)'.format(name.underscorify())
  dialect_sources += files(name / 'dialect.c')
endforeach
configure_file(output: 'list.h', configuration: {'FORMATS(F)': ' '.join(rows)})

# For the programs that look into a CLI's requests: ezaf-agent and ezaf-reader.
vendor_dialects = declare_dependency(
  dependencies: proto,
  link_with: static_library('vendor-dialects', dialect_sources, dependencies: proto),
)
