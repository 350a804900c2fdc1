"""A Flower app. Two lines are for Tacit: the mod in `client_app`, and the strategy in `server_app`."""
