name: opencode
title: opencode
package: opencode-ai
tested: [1.19.5]
formats: [anthropic, openai, openai-chat, gemini]
refuse: 400
modes: [split, observe]
needs_model: true

setup:
  - env:
      OPENCODE_DISABLE_AUTOUPDATE: 1
      OPENCODE_DISABLE_MODELS_FETCH: 1
      OPENCODE_DISABLE_DEFAULT_PLUGINS: 1
      OPENCODE_DISABLE_LSP_DOWNLOAD: 1
      npm_config_offline: "true"
      # A workspace's settings can add providers and plugins. This also skips its AGENTS.md.
      OPENCODE_DISABLE_PROJECT_CONFIG: 1
    files:
      /etc/opencode/opencode.json: |
        {"$schema": "https://opencode.ai/config.json", "share": "disabled",
         "instructions": ["${workspace}/AGENTS.md"]}
  - formats: [anthropic]
    files:
      /etc/opencode/opencode.json: |
        {"enabled_providers": ["anthropic"], "model": "anthropic/${usual_model}",
         "provider": {"anthropic": {"npm": "@ai-sdk/anthropic", "models": {"${usual_model}": {}},
           "options": {"baseURL": "${gateway}/v1", "apiKey": "${key}"}}}}
  - formats: [openai]
    files:
      /etc/opencode/opencode.json: |
        {"enabled_providers": ["openai"], "model": "openai/${usual_model}",
         "provider": {"openai": {"npm": "@ai-sdk/openai", "models": {"${usual_model}": {}},
           "options": {"baseURL": "${gateway}/v1", "apiKey": "${key}"}}}}
  - formats: [openai-chat]
    files:
      /etc/opencode/opencode.json: |
        {"enabled_providers": ["ezaf"], "model": "ezaf/${usual_model}",
         "provider": {"ezaf": {"npm": "@ai-sdk/openai-compatible", "models": {"${usual_model}": {}},
           "options": {"baseURL": "${gateway}/v1", "apiKey": "${key}"}}}}
  - formats: [gemini]
    files:
      /etc/opencode/opencode.json: |
        {"enabled_providers": ["google"], "model": "google/${usual_model}",
         "provider": {"google": {"npm": "@ai-sdk/google", "models": {"${usual_model}": {}},
           "options": {"baseURL": "${gateway}/v1beta", "apiKey": "${key}"}}}}
  - modes: [split]
    serves: [mcp]
    # One of its two loaders of plugins does not heed OPENCODE_DISABLE_PROJECT_CONFIG.
    covers: [.opencode, opencode.json, opencode.jsonc]
    files:
      /etc/opencode/opencode.json: |
        {"permission": {"*": "deny", "ezaf_*": "allow", "todowrite": "allow"},
         "formatter": false, "lsp": false, "snapshot": false,
         "mcp": {"ezaf": {"type": "local", "command": ["${ezaf}", "mcp", "--dial", "${mcp_port}"],
                          "timeout": 86400000}}}

tools:
  bash: {effect: shell.run, args: {command: command, cwd: workdir, timeout_ms: timeout}}
  read: {effect: fs.read, args: {path: filePath, line: offset, lines: limit}}
  write: {effect: fs.write, args: {path: filePath, text: content}}
  edit: {effect: fs.edit, args: {path: filePath, old: oldString, new: newString, all: replaceAll}}
  apply_patch: {patch: [patchText]}
  glob: {effect: fs.list, args: {path: path}, otherwise: {path: .}}
  grep: {effect: fs.read, args: {path: path}, otherwise: {path: .}}
  webfetch: {effect: net.fetch, args: {url: url}}
  task: {effect: agent.delegate, args: {task: prompt}}
inert: [todowrite, question, invalid]
mcp: {separator: _}
split: {needs: "ezaf_*", may_offer: ["ezaf_*"]}
