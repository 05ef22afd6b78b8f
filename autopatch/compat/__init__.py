"""How the versions of each library differ. A module is named after its library, and alone knows its version numbers."""
