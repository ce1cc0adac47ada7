"""The survey page, and the routes by which it makes a site's plan, labels and versions."""
