"""Actions, goals, plans, scores and errors. This layer imports nothing else of LangGOAP."""
