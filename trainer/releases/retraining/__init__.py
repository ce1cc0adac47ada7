"""`wayfix retrain`: from new labels, anchors or recent scans to a live version."""
