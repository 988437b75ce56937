"""The manifests against their makers' schemas, and what they expose."""

import json
from importlib.metadata import distribution

import pytest
import yaml
from deployment import manifests

jsonschema = pytest.importorskip("jsonschema")
kubernetes_validate = pytest.importorskip("kubernetes_validate")

CRD = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskjob.yaml"
KUBERNETES = "1.32"


def packaged(package, path):
    return distribution(package).locate_file(path).read_text()


def closed(schema):
    """A CRD lets unknown fields pass, and the API server then rejects or drops them."""
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        closed(inner)
    if "properties" in schema and not schema.get("x-kubernetes-preserve-unknown-fields"):
        schema.setdefault("additionalProperties", False)
    return schema


def pods(job):
    cluster = job["spec"]["cluster"]["spec"]
    return job["spec"]["job"]["spec"], cluster["scheduler"]["spec"], cluster["worker"]["spec"]


@pytest.fixture(scope="module")
def made_by_the_operator():
    """The runner's pod, the scheduler's and a worker's deployments, and the service, from the operator's own code."""
    operator = pytest.importorskip("dask_kubernetes.operator.controller.controller")
    job = manifests("kubernetes.yaml")[1]
    name, (runner, scheduler, worker) = job["metadata"]["name"], pods(job)
    return (
        operator.build_job_pod_spec(name, name, "default", runner, {}, {}),
        operator.build_scheduler_deployment_spec(name, scheduler, {}, {}),
        operator.build_worker_deployment_spec(f"{name}-default", "default", name, "1", worker, {}, {}),
        operator.build_scheduler_service_spec(name, job["spec"]["cluster"]["spec"]["scheduler"]["service"], {}, {}),
    )


def test_compose_fits_its_schema():
    schema = json.loads(packaged("check-jsonschema", "check_jsonschema/builtin_schemas/vendor/compose-spec.json"))
    (compose,) = manifests("compose.yaml")
    jsonschema.validate(compose, schema)
    compose["services"]["gpu-worker"]["deploy"]["resources"]["reservation"] = {}
    with pytest.raises(jsonschema.ValidationError, match="reservation"):
        jsonschema.validate(compose, schema)


def test_compose_publishes_nothing_and_requires_tls():
    for service in manifests("compose.yaml")[0]["services"].values():
        assert not {"ports", "network_mode"} & set(service)
        assert service["environment"]["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] == "True"


def test_the_dask_job_fits_the_operators_schema():
    crd = yaml.load(packaged("dask-kubernetes", CRD), getattr(yaml, "CSafeLoader", yaml.SafeLoader))["spec"]
    (version,) = crd["versions"]
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"]))
    job = manifests("kubernetes.yaml")[1]
    assert (job["apiVersion"], job["kind"]) == (f"{crd['group']}/{version['name']}", crd["names"]["kind"])
    validator.validate(job["spec"])
    pods(job)[2]["containers"][0]["resource"] = {}
    with pytest.raises(jsonschema.ValidationError, match="'resource' was unexpected"):
        validator.validate(job["spec"])


def test_the_policy_and_what_the_operator_makes_fit_kubernetes_schemas(made_by_the_operator):
    policy = manifests("kubernetes.yaml")[0]
    for resource in policy, *made_by_the_operator:
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    policy["spec"]["ingress"][0]["form"] = []
    with pytest.raises(kubernetes_validate.ValidationError, match="form"):
        kubernetes_validate.validate(policy, KUBERNETES, strict=True)


def test_the_pods_reach_the_scheduler_and_nothing_else_does(made_by_the_operator):
    runner, scheduler, worker, service = made_by_the_operator
    scheduler, worker = scheduler["spec"]["template"], worker["spec"]["template"]
    policy = manifests("kubernetes.yaml")[0]["spec"]
    assert policy["ingress"] == [{"from": [{"podSelector": policy["podSelector"]}]}]
    for pod in runner, scheduler, worker:
        labels = pod["metadata"]["labels"].items()
        assert set() < set(policy["podSelector"]["matchLabels"].items()) <= labels
        assert (service["spec"]["selector"].items() <= labels) == (pod is scheduler)
        assert not pod["spec"].get("hostNetwork") and "hostPort" not in json.dumps(pod)

    (port,) = service["spec"]["ports"]
    (target,) = scheduler["spec"]["containers"][0]["ports"]
    assert service["spec"]["type"] == "ClusterIP" and port["targetPort"] == target["name"]
    assert f"--port={target['containerPort']}" in scheduler["spec"]["containers"][0]["args"]
    for pod in runner, worker:
        assert f"tls://{service['metadata']['name']}:{port['port']}" in " ".join(pod["spec"]["containers"][0]["args"])
