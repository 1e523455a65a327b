"""Every write to the database. Views, commands and jobs call these, and each makes its change whole or not at all."""
