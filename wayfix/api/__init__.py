"""HTTP and MQTT in front of Kafka. Torch is imported only once something is to be located."""
