"""Stores what transformers computes, so that the tests need neither PyTorch nor a download.

python -m tests.references.make small          random BART and BERT: checkpoints, outputs, gradients, searches
python -m tests.references.make roberta        a random RoBERTa with the small BART's tokenizer, and its outputs
python -m tests.references.make entailment     a random BART that classifies pairs, and its output
python -m tests.references.make pretrained     a few outputs of the real checkpoints
python -m tests.references.make news FOLDER    digests of the summaries of 50 articles; no news text is stored
"""

import json
import sys

import numpy as np
import safetensors.numpy
import tokenizers
import torch
import transformers

from benchmarks.cpu import fitting_articles
from evisum_core.data.corpus import Corpus
from evisum_core.text import collapse_spaces, sentence_texts
from evisum_core.tokenizer import Tokenizer
from tests.helpers import ARTICLE, PRETRAINED, REFERENCES, digest

SEARCHES = [
    {},
    {"num_beams": 1, "length_penalty": 1.0, "early_stopping": False},
    {"early_stopping": False, "length_penalty": 1.0},
    {"early_stopping": "never", "num_beams": 3},
    {"no_repeat_ngram_size": 2, "min_length": 0, "length_penalty": 0.5},
    {"no_repeat_ngram_size": 0, "forced_bos_token_id": None, "forced_eos_token_id": None, "max_length": 12},
    {"max_length": 80, "min_length": 66},
]


def randomized(model):
    """Biases and norms too, which start as constants and would hide a mix-up."""
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.copy_(torch.randn_like(weight) * 0.3 + ("norm" in name.lower() and name.endswith("weight")))
    return model.eval()


def store(name, model, loss, arrays):
    loss.backward()
    safetensors.numpy.save_file(
        {key: np.ascontiguousarray(value.detach().numpy()) for key, value in arrays.items()},
        REFERENCES / f"{name}_outputs.safetensors",
    )
    model.save_pretrained(REFERENCES / name)
    with torch.no_grad():  # The gradients, stored as a checkpoint.
        for weight in model.parameters():
            weight.copy_(weight.grad)
    model.save_pretrained(REFERENCES / f"{name}_gradients")
    (REFERENCES / f"{name}_gradients" / "generation_config.json").unlink(missing_ok=True)


def small():
    torch.manual_seed(0)
    tokenizer = Tokenizer.learned([ARTICLE], 400)
    ids, previous = torch.randint(3, tokenizer.size, (3, 20)), torch.randint(3, tokenizer.size, (3, 9))
    mask = torch.arange(20) < torch.tensor([[20], [13], [5]])

    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}
    sided = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sizes.items()}
    config = transformers.BartConfig(vocab_size=tokenizer.size, d_model=16, max_position_embeddings=320, **sided)
    bart = randomized(transformers.BartForConditionalGeneration(config))
    bart.final_logits_bias[0, tokenizer.eos] = 3.3  # So that hypotheses end at many lengths.
    usual = {"num_beams": 4, "min_length": 6, "max_length": 24, "length_penalty": 2.0, "no_repeat_ngram_size": 3}
    usual |= {"early_stopping": True, "forced_bos_token_id": 0, "forced_eos_token_id": 2}
    usual |= {"decoder_start_token_id": 2, "eos_token_id": 2, "pad_token_id": 1, "bos_token_id": 0}
    sentences = sentence_texts(ARTICLE)
    texts = [" ".join(sentences[start : start + 3 + start % 2]) for start in range(0, 22, 2)]
    encoded = [torch.tensor([[0, *tokenizer.encode(text), 2]]) for text in texts]
    searches = []
    for changes in SEARCHES:
        bart.generation_config = transformers.GenerationConfig(**usual | changes)
        searches.append({"settings": usual | changes, "tokens": [bart.generate(x)[0].tolist() for x in encoded]})
    (REFERENCES / "searches.json").write_text(json.dumps({"texts": texts, "searches": searches}) + "\n")
    bart.generation_config = transformers.GenerationConfig(**usual)
    logits = bart(ids, mask, previous).logits
    loss = -logits.log_softmax(-1).gather(-1, previous.roll(-1, 1)[..., None]).mean()
    store("bart", bart, loss, {"ids": ids, "mask": mask, "previous": previous, "logits": logits})
    (REFERENCES / "bart" / "tokenizer.json").write_text(tokenizer.definition)

    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    config = transformers.BertConfig(vocab_size=tokenizer.size, max_position_embeddings=256, pad_token_id=1, **sizes)
    bert = randomized(transformers.BertModel(config, add_pooling_layer=False))
    segments = torch.randint(0, 2, ids.shape)
    states = bert(ids, mask, segments).last_hidden_state
    store("bert", bert, states.sin()[mask].mean(), {"ids": ids, "mask": mask, "segments": segments, "states": states})
    (REFERENCES / "bert" / "tokenizer.json").write_text(tokenizer.definition)


@torch.no_grad()
def roberta():
    torch.manual_seed(0)
    tokenizer = Tokenizer.pretrained(str(REFERENCES / "bart"))
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.RobertaConfig(
        vocab_size=tokenizer.size, max_position_embeddings=66, type_vocab_size=1, layer_norm_eps=1e-5, **sizes
    )
    model = randomized(transformers.RobertaForMaskedLM(config))
    mask = torch.arange(20) < torch.tensor([[20], [7]])
    ids = torch.where(mask, torch.randint(3, tokenizer.size, (2, 20)), config.pad_token_id)
    arrays = {"ids": ids, "mask": mask, "states": model.roberta(ids, mask).last_hidden_state.detach()}
    safetensors.numpy.save_file({k: x.numpy() for k, x in arrays.items()}, REFERENCES / "roberta_outputs.safetensors")
    model.save_pretrained(REFERENCES / "roberta")
    (REFERENCES / "roberta/tokenizer.json").write_text(tokenizer.definition, encoding="utf-8")


@torch.no_grad()
def entailment():
    torch.manual_seed(0)
    labels = dict(enumerate(["contradiction", "neutral", "entailment"]))
    config = transformers.BartConfig.from_pretrained(REFERENCES / "bart", id2label=labels)
    model = randomized(transformers.BartForSequenceClassification(config))
    model.save_pretrained(REFERENCES / "entailment")
    path = REFERENCES / "entailment/tokenizer.json"
    path.write_bytes((REFERENCES / "bart/tokenizer.json").read_bytes())
    ids = torch.tensor([tokenizers.Tokenizer.from_file(str(path)).encode(*sentence_texts(ARTICLE)[1:3]).ids])
    arrays = {"probabilities": model(ids).logits.softmax(-1).numpy()}
    safetensors.numpy.save_file(arrays, REFERENCES / "entailment_outputs.safetensors")


def pretrained():
    arrays = {}
    for name, family in PRETRAINED.items():
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        ids = tokenizer(collapse_spaces(ARTICLE[:1500]), return_tensors="pt").input_ids
        if family == "bart":
            model = transformers.BartForConditionalGeneration.from_pretrained(name)
            output = model(ids, decoder_input_ids=torch.cat([ids[:, -1:], ids[:, :15]], 1))
            arrays[f"{name}:logits"] = output.logits[0, :, ::200]
            states = output.encoder_last_hidden_state
        else:
            states = transformers.BertModel.from_pretrained(name)(ids).last_hidden_state
        arrays |= {f"{name}:ids": ids[0], f"{name}:states": states[0, ::16, ::8]}
    arrays = {key: np.ascontiguousarray(value.numpy()) for key, value in arrays.items()}
    safetensors.numpy.save_file(arrays, REFERENCES / "pretrained.safetensors")


def news(folder):
    name = "facebook/bart-large-cnn"
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.BartForConditionalGeneration.from_pretrained(name),
    )
    written = (
        model.generate(**tokenizer(text, return_tensors="pt"))[0] for text in fitting_articles(Corpus(folder), 50)
    )
    summaries = (collapse_spaces(tokenizer.decode(ids, skip_special_tokens=True)) for ids in written)
    (REFERENCES / "news_digests.txt").write_text("".join(digest(summary) + "\n" for summary in summaries))


if __name__ == "__main__":
    {make.__name__: make for make in (small, roberta, entailment, pretrained, news)}[sys.argv[1]](*sys.argv[2:])
