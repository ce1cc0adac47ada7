"""What every HTTP route shares: limits, access, errors and the OpenAPI document."""
