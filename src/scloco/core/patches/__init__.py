"""Planning patches and running them."""
