"""Questions whose answer is a number, such as elevation or temperature."""
