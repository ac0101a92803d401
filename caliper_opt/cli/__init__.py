"""Parse, call, print. Commands import what they need when they run, to keep start-up short."""
