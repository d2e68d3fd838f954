"""Every private name of LangGraph and LangChain that LangGOAP uses."""
