"""Publishing tasks to the Hugging Face Hub, and fetching them back."""
