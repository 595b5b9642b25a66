import json

import jsonschema
import pytest
import yaml


@pytest.fixture
def schema(pinwright):
    return json.loads(pinwright("schema").stdout)


def test_the_committed_schema_is_current_and_takes_the_shipped_context(schema, repository):
    assert json.loads((repository / "context.schema.json").read_text()) == schema
    jsonschema.validate(yaml.safe_load((repository / "context.yaml").read_text()), schema)


def test_it_marks_a_wrong_shape_deep_in_a_scope(schema):
    context = {"schema": 1, "matrix": {}, "vllm": {"xpu": {"dev": {"omit": [{"requirement": "torch"}]}}}}
    with pytest.raises(jsonschema.ValidationError, match="reason"):
        jsonschema.validate(context, schema)
