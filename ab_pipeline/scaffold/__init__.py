"""What a user's files hold: the draft of `init`, and the preview of `check`."""
