"""The jobs behind the console's buttons. console.views.job_requests shows or follows their results."""
