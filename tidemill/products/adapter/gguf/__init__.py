"""GGUF files for llama.cpp and Ollama. That project's converter is a script which no package installs."""
