"""What annotation and evaluation tools export, as plain tables with default roles."""
