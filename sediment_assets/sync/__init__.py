"""From laptops to the team's lakehouse: what a user has opted in, its deliveries, and the inbox that takes them."""
