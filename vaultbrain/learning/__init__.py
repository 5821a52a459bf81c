"""Pure functions that turn outcomes into advice: no Git, files or clock."""
