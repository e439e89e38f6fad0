"""Result files as entries, their ranks, and the tables that show them."""
