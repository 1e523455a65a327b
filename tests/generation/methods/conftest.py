import pytest
import torch


class Slow:
    """One image, one UNet pass at a time, on stock diffusers parts: the setting for transcribing a formula."""

    def __init__(self, pipeline):
        self.pipeline = pipeline

    def embed(self, text):
        ids = self.pipeline.tokenizer(text, padding="max_length", truncation=True, return_tensors="pt").input_ids
        return self.pipeline.text_encoder(ids)[0]

    def eps(self, z, t, text):
        return self.pipeline.unet(z, t, self.embed(text)).sample

    @torch.no_grad()
    def run(self, predict, steps=3):
        pipeline = self.pipeline
        pipeline.scheduler.set_timesteps(steps)
        z = torch.randn(1, 4, 12, 12, generator=torch.Generator().manual_seed(0))
        for t in pipeline.scheduler.timesteps:
            z = pipeline.scheduler.step(predict(z, t), t, z).prev_sample
        return pipeline.image_processor.postprocess(pipeline.vae.decode(z / pipeline.vae.config.scaling_factor)[0])[0]


@pytest.fixture
def slow(sd, stock):
    return Slow(stock(sd))
