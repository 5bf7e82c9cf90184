"""Ollama's Modelfile, with the chat template translated into Go's, so that Ollama asks as training did."""

import json

from tidemill.data.instructions.chat import Chat

MODEL = "model.gguf"
_MODELFILE = '''\
FROM ./{model}
SYSTEM """{system}"""
TEMPLATE """{{{{ if .System }}}}{before_system}{{{{ .System }}}}{after_system}{{{{ else }}}}{start}{{{{ end }}}}
{{{{- range $at, $_ := .Messages }}}}
{{{{- if eq .Role "user" }}}}{{{{ .Content }}}}
{{{{- if eq (len (slice $.Messages $at)) 1 }}}}{to_answer}{{{{ else }}}}{after_request}{{{{ end }}}}
{{{{- else if eq .Role "assistant" }}}}{{{{ .Content }}}}{after_answer}{{{{ end }}}}
{{{{- end }}}}"""
'''


def modelfile(chat: Chat, system_prompt: str) -> str:
    """Return the text of an Ollama Modelfile that prompts the merged model as training did."""
    before_system, after_system, _ = _between(chat, "system", "user")
    start, after_request, after_answer, to_answer = _between(chat, "user", "assistant", "user")
    return _MODELFILE.format(
        model=MODEL,
        system=system_prompt.replace('"""', '"'),
        before_system=before_system,
        after_system=after_system,
        start=start,
        after_request=after_request,
        after_answer=after_answer,
        to_answer=to_answer,
    )


def _between(chat: Chat, *roles: str) -> list[str]:
    """Return the template's text around messages of these roles, each piece as a string constant of a Go template."""
    pieces = (json.dumps(text, ensure_ascii=False) for text in chat.frame(roles, to_answer=True)[::2])
    return [f"{{{{ {piece} }}}}" for piece in pieces]
