from langgoap.model.errors import error_text as error_text
