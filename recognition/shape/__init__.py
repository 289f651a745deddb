"""An object's shape as a coloured surface: from its mesh if one was given, else carved from its views."""
