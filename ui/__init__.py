"""The menu and the dialogs. They call the same jobs as the toolbox."""
