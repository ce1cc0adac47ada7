"""The Faust app that feeds the pipeline from Kafka. Kafka's types stop here."""
