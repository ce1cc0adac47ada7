"""From positions to each device's whereabouts, stays and events, which are kept in SQL."""
