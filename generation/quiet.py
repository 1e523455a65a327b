"""Keeping the model libraries' chatter out of a researcher's terminal."""


def quieten() -> None:
    """Leave only errors, and the bars of downloads, which can take minutes. Loaders raise on what matters."""
    import diffusers
    import huggingface_hub
    import transformers

    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity_error()
        library.utils.logging.disable_progress_bar()
    huggingface_hub.utils.enable_progress_bars()
