from clickodds.api.asgi import app as app
