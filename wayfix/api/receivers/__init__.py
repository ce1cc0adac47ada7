"""Which tags get past the API from other systems' receivers, which hear every passer-by."""
