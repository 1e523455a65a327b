"""Django's settings, all driven by the environment. docs/configuration.md lists the variables."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from study.config import environment as env
from study.errors import UserError

HOME = env.home()
SECRET_KEY = env.secret_key()
DEBUG = env.switch("DIPTYCH_DEBUG")

# Where the site is reached

PUBLIC_URL = env.text("DIPTYCH_URL").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_public.scheme not in {"http", "https"} or not _public.hostname or _public.path):
    raise UserError(f"DIPTYCH_URL must look like https://study.example.org, with no path, not “{PUBLIC_URL}”.")
_https = _public.scheme == "https"
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += filter(None, [_public.hostname, *env.text("DIPTYCH_HOSTS").replace(",", " ").split()])
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
# Diptych does not speak TLS itself, so an https address implies a proxy in front of it.
PROXIES = env.number("DIPTYCH_PROXIES", 1 if _https else 0)
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if PROXIES else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _https
SECURE_SSL_HOST = _public.netloc or None
SECURE_REDIRECT_EXEMPT = [r"^health$"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _https else 0
# HSTS for subdomains and preloading would bind the operator's other sites, which is not ours to decide.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20

# Database, broker and images

DATABASES: dict[str, Any] = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "diptych.sqlite3"}}
_url = env.text("DATABASE_URL")
if _url:
    DATABASES["default"] = env.database(_url)
DATABASES["default"]["CONN_MAX_AGE"] = None
DATABASES["default"]["OPTIONS"] = (
    {
        "init_command": "PRAGMA synchronous=FULL",  # study.common.database turns on WAL, which the file remembers
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
    }
    if DATABASES["default"]["ENGINE"].endswith("sqlite3")
    else {
        "connect_timeout": 5,
        "prepare_threshold": 1,  # only study.common.sql prepares statements
        # Each end notices within a minute that the other's machine has vanished. The usual wait is over two hours,
        # and a worker's open transaction would keep its study locked for all that time.
        "keepalives_idle": 15,
        "keepalives_interval": 5,
        "tcp_user_timeout": 45_000,
        "options": "-c tcp_keepalives_idle=15 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=6",
    }
) | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

BROKER_URL = env.text("CELERY_BROKER_URL")
SAFETY_MODEL = env.text("DIPTYCH_SAFETY_MODEL")

STORAGES: dict[str, Any] = {
    "default": {"BACKEND": "study.media.storage.WholeFileStorage", "OPTIONS": {"location": HOME / "media"}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
_bucket = env.text("DIPTYCH_S3_BUCKET")
if _bucket:
    STORAGES["default"] = {
        "BACKEND": "study.media.bucket.Bucket",
        "OPTIONS": {"bucket_name": _bucket, "endpoint_url": env.text("DIPTYCH_S3_ENDPOINT") or None},
    }

# The site

INSTALLED_APPS = [
    "study",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "study.server.middleware.Guard",
    "django.middleware.csrf.CsrfViewMiddleware",
    "study.server.logins.ConsoleLogins",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "study.urls"
API_URLCONF = "study.api.urls"  # For /api/. It stands apart so that a process which serves only raters never loads it.
CSRF_FAILURE_VIEW = "study.server.pages.stale_form"
# A wheel carries the templates inside the package; a checkout keeps them beside it.
_templates = Path(__file__).parent / "templates"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_templates if _templates.is_dir() else _templates.parents[1] / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "libraries": {"console": "study.console.tags"},
        },
    }
]
STATIC_URL = "/static/"
# The page /api/docs uses the Swagger UI that comes with Ninja. Installing Ninja as an app would slow every command.
STATICFILES_DIRS = [Path(str(find_spec("ninja").origin)).parent / "static"]  # type: ignore[union-attr]
WHITENOISE_USE_FINDERS = True
WHITENOISE_AUTOREFRESH = DEBUG
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LOCALE_PATHS = [Path(__file__).parent / "locale"]
LANGUAGES = [(code, code) for code in ("en", "zh-hans", "es", "fr", "de", "ja", "ko", "pt", "ar")]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

# The console

LOGIN_URL, LOGIN_REDIRECT_URL = "console:login", "console:index"
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
SESSION_COOKIE_PATH = "/console/"
DATA_UPLOAD_MAX_NUMBER_FIELDS = 2000
FILE_UPLOAD_TEMP_DIR = HOME / "incoming"  # The system's folder for temporary files may be held in memory.
FILE_UPLOAD_TEMP_DIR.mkdir(exist_ok=True)

# Errors go to stderr. There is no access log, which would hold addresses and panel ids.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        "django": {"handlers": ["stderr"], "level": "ERROR", "propagate": False},
        "study": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
    },
}
