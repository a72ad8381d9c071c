"""The accuracy of maps, the areas of classes, and the quality of training sites."""
