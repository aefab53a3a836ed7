name: gemini
