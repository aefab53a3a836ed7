name: codex
title: Codex
package: "@openai/codex"
tested: [0.177.3]
formats: [openai]
refuse: 400
modes: [observe]
