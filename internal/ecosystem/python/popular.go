package python

const popular = `
aiohttp alembic ansible anthropic attrs beautifulsoup4 black boto boto3 botocore cachetools cattrs cchardet celery certifi cffi
chardet charset-normalizer click colorama coverage cryptography cython discord-py django docker docutils fastapi filelock flake8
flask grpcio gunicorn httpcore httpx hypothesis ijson ipython isort jellyfish jinja2 jmespath jsonschema jupyter keras kubernetes
langchain lxml markdown markupsafe matplotlib mypy networkx notebook numba numpy openai opencv-python openpyxl orjson packaging
pandas paramiko pillow platformdirs plotly pre-commit protobuf psutil psycopg psycopg2 psycopg2-binary pyarrow pycryptodome
pycryptodomex pydantic pygame pygments pyinstaller pyjwt pylint pymongo pymysql pyopenssl pyparsing pyqt5 pyqt6 pytest
pytest-asyncio pytest-cov pytest-mock pytest-xdist python-dateutil python-dotenv pytz pyyaml redis requests rich ruff scapy
scikit-image scikit-learn scipy scrapy seaborn selenium setuptools simplejson sphinx sqlalchemy starlette streamlit sympy tabulate
tenacity tensorflow termcolor toml tomli tomlkit torch torchvision tqdm transformers typer typing-extensions tzdata ujson urllib3
uvicorn virtualenv websocket-client websockets werkzeug wheel
`
