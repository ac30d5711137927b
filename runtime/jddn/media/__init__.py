"""Pictures and video, as users store and send them."""
