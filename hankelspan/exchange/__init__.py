"""Other tools' files of automata, language models, grammars and bases."""
