"""Tiny pipelines of each current family, with random weights and the real classes."""

import diffusers
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers.utils import is_torchvision_available

from generation.shapes.train import make_text_encoder, make_tokenizer

TEMPLATE = (
    "{% for m in messages %}{% if m.content is string %}{{ m.content }}"
    "{% else %}{% for part in m.content %}{{ part.text }}{% endfor %}{% endif %}{% endfor %}"
)
LANGUAGE = {"vocab_size": 260, "hidden_size": 8, "intermediate_size": 8, "head_dim": 8, "initializer_range": 0.5}
LANGUAGE |= {"num_attention_heads": 1, "num_key_value_heads": 1, "num_hidden_layers": 2}
ONE_LAYER = {"num_layers": 1, "attention_head_dim": 8, "num_attention_heads": 2}


def byte_tokenizer():
    vocabulary = {token: n for n, token in enumerate(["<pad>", *sorted(pre_tokenizers.ByteLevel.alphabet())])}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return transformers.TokenizersBackend(tokenizer_object=tokenizer, pad_token="<pad>", chat_template=TEMPLATE)


def clip(projected=False):
    tokenizer = make_tokenizer(["red", "car", "dog"], 24)
    encoder = make_text_encoder(tokenizer, 16)
    return transformers.CLIPTextModelWithProjection(encoder.config) if projected else encoder, tokenizer


def t5(width):
    letters = [(letter, -1.0) for letter in "▁abcdefghijklmnopqrstuvwxyz"]
    tokenizer = transformers.T5Tokenizer(vocab=[("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *letters], extra_ids=0)
    config = transformers.T5Config(vocab_size=len(tokenizer), d_model=width, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    return transformers.T5EncoderModel(config), tokenizer


def vae(kind=diffusers.AutoencoderKL, **options):
    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 2, "up_block_types": ("UpDecoderBlock2D",) * 2}
    return kind(
        **blocks, block_out_channels=(8, 8), layers_per_block=1, latent_channels=4, norm_num_groups=2, **options
    )


def unet(**options):
    blocks = {"down_block_types": ("CrossAttnDownBlock2D",), "up_block_types": ("CrossAttnUpBlock2D",)}
    sizes = {"block_out_channels": (8,), "layers_per_block": 1, "attention_head_dim": 2, "norm_num_groups": 2}
    return diffusers.UNet2DConditionModel(sample_size=8, **blocks, **sizes, **options)


def flow():
    return diffusers.FlowMatchEulerDiscreteScheduler()


def sdxl():
    (first, tokenizer), (second, _) = clip(), clip(projected=True)
    width = 6 * 4 + second.config.projection_dim
    extras = {"addition_embed_type": "text_time", "addition_time_embed_dim": 4}
    network = unet(cross_attention_dim=32, projection_class_embeddings_input_dim=width, **extras)
    scheduler = diffusers.EulerAncestralDiscreteScheduler()
    return diffusers.StableDiffusionXLPipeline(vae(), first, second, tokenizer, tokenizer, network, scheduler)


def pix2pix():
    parts = vae(), *clip(), unet(in_channels=8, cross_attention_dim=16), diffusers.EulerDiscreteScheduler()
    return diffusers.StableDiffusionInstructPix2PixPipeline(*parts, None, None, requires_safety_checker=False)


def sd3():
    first, second = clip(projected=True), clip(projected=True)
    sizes = {"joint_attention_dim": 32, "caption_projection_dim": 16, "in_channels": 4, "out_channels": 4}
    pooled = 2 * first[0].config.projection_dim
    network = diffusers.SD3Transformer2DModel(
        8, **ONE_LAYER, **sizes, pooled_projection_dim=pooled, pos_embed_max_size=8
    )
    return diffusers.StableDiffusion3Pipeline(network, flow(), vae(shift_factor=0.0), *first, *second, *t5(32))


def flux(distilled=True):
    sizes = {"in_channels": 16, "num_single_layers": 1, "joint_attention_dim": 8, "pooled_projection_dim": 16}
    network = diffusers.FluxTransformer2DModel(
        **ONE_LAYER, **sizes, axes_dims_rope=(2, 2, 4), guidance_embeds=distilled
    )
    return diffusers.FluxPipeline(flow(), vae(shift_factor=0.0), *clip(), *t5(8), network)


def flux2_parts(encoder, tokenizer, distilled):
    sizes = {"in_channels": 16, "num_single_layers": 1, "joint_attention_dim": 24, "axes_dims_rope": (2, 2, 2, 2)}
    network = diffusers.Flux2Transformer2DModel(**ONE_LAYER, **sizes, guidance_embeds=distilled)
    return flow(), vae(diffusers.AutoencoderKLFlux2), encoder, tokenizer, network


def flux2():
    """The real checkpoint's processor needs torchvision. Where that is missing, another wraps the tokenizer."""
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    text = LANGUAGE | {"model_type": "mistral", "num_hidden_layers": 30}
    encoder = transformers.Mistral3ForConditionalGeneration(
        transformers.Mistral3Config(text_config=text, vision_config=vision | {"model_type": "pixtral"})
    )
    kind = transformers.PixtralProcessor if is_torchvision_available() else transformers.LlavaProcessor
    processor = kind(transformers.PixtralImageProcessorPil(), byte_tokenizer(), chat_template=TEMPLATE)
    return diffusers.Flux2Pipeline(*flux2_parts(encoder, processor, distilled=True))


def klein(distilled=True):
    encoder = transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**LANGUAGE | {"num_hidden_layers": 27}))
    return diffusers.Flux2KleinPipeline(*flux2_parts(encoder, byte_tokenizer(), False), is_distilled=distilled)


def qwen_vl():
    rope = {"rope_type": "default", "mrope_section": [1, 1, 2], "rope_theta": 1e6}
    vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 8}
    config = transformers.Qwen2_5_VLConfig(text_config=LANGUAGE | {"rope_parameters": rope}, vision_config=vision)
    return transformers.Qwen2_5_VLForConditionalGeneration(config)


def qwen():
    sizes = {"in_channels": 16, "out_channels": 4, "joint_attention_dim": 8, "axes_dims_rope": (4, 2, 2)}
    latents = {"z_dim": 4, "latents_mean": [0.0] * 4, "latents_std": [1.0] * 4}
    coder = diffusers.AutoencoderKLQwenImage(
        8, dim_mult=[1, 2], num_res_blocks=1, temperal_downsample=[False], **latents
    )
    network = diffusers.QwenImageTransformer2DModel(**ONE_LAYER, **sizes)
    return diffusers.QwenImagePipeline(flow(), coder, qwen_vl(), byte_tokenizer(), network)


def z_image():
    sizes = {"in_channels": 4, "dim": 32, "n_layers": 1, "n_refiner_layers": 1, "n_heads": 2, "n_kv_heads": 2}
    network = diffusers.ZImageTransformer2DModel(**sizes, cap_feat_dim=8, axes_dims=[8, 4, 4], axes_lens=[256, 32, 32])
    for token in (network.x_pad_token, network.cap_pad_token):
        token.data.fill_(1)
    encoder = transformers.Qwen3Model(transformers.Qwen3Config(**LANGUAGE))
    return diffusers.ZImagePipeline(flow(), vae(shift_factor=0.0), encoder, byte_tokenizer(), network)


FAMILIES = {
    "sdxl": sdxl,
    "pix2pix": pix2pix,
    "sd3": sd3,
    "flux-dev": flux,
    "flux-schnell": lambda: flux(distilled=False),
    "flux2-dev": flux2,
    "klein": klein,
    "klein-base": lambda: klein(distilled=False),
    "qwen-image": qwen,
    "z-image": z_image,
}


def save(family, folder):
    torch.manual_seed(0)
    FAMILIES[family]().save_pretrained(folder)
    return str(folder)
