import uuid

import pytest

from tests.connectors import servers


@pytest.fixture(scope="session")
def postgres_port():
    pytest.importorskip("adbc_driver_postgresql")
    if not servers.POSTGRES:
        pytest.skip("PostgreSQL's server is not installed; on Debian, install `postgresql`")
    with servers.postgres() as port:
        yield port


@pytest.fixture
def warehouse(postgres_port, monkeypatch):
    """The URL of an empty database, which is also in WAREHOUSE_URL."""
    url = servers.url(postgres_port)
    servers.execute(url, "drop schema public cascade", "create schema public")
    monkeypatch.setenv("WAREHOUSE_URL", url)
    return url


@pytest.fixture(scope="session")
def s3_variables():
    pytest.importorskip("moto.server")
    with servers.s3() as variables:
        yield variables


@pytest.fixture
def bucket(s3_variables, monkeypatch):
    """An empty bucket."""
    import boto3

    for name, value in s3_variables.items():
        monkeypatch.setenv(name, value)
    s3 = boto3.resource(
        "s3",
        endpoint_url=s3_variables["AWS_ENDPOINT_URL"],
        region_name=s3_variables["AWS_REGION"],
        aws_access_key_id=s3_variables["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=s3_variables["AWS_SECRET_ACCESS_KEY"],
    )
    return s3.create_bucket(Bucket=f"logs-{uuid.uuid4().hex}")
