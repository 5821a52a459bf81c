"""The words of programming conventions: which belong to a category, and which are rivals."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Choices of which a project makes one, each with the words that merely name the choice.
RIVALS = {
    "npm pnpm yarn bun": "package manager management install dependency deps script node js",
    "pip uv poetry pipenv pdm conda": "package manager management install dependency deps python",
    "jest vitest mocha jasmine ava": "test runner framework unit",
    "pytest unittest nose": "test runner framework unit python",
    "playwright cypress selenium puppeteer": "test browser e2e",
    "rspec minitest": "test runner framework",
    "maven mvn gradle": "build tool system",
    "webpack vite parcel rollup": "build bundle bundler tool",
    "docker podman": "container runtime",
    "mypy pyright": "type check checker",
    "axios fetch ky": "http call request client",
    "httpx requests aiohttp": "http call client",
    "moment dayjs date-fns luxon": "date time library",
    "zod yup joi valibot": "validation validate schema",
    "redux zustand mobx jotai": "state management",
    "tabs spaces": "indent indentation",
    "single double": "string",
    "snakecase camelcase pascalcase kebabcase": "name naming",
    "british american": "english spelling",
}

# Earlier categories win a tie.
CATEGORY_WORDS = {
    "testing": word_set(
        """test tests testing pytest unittest jest vitest mocha jasmine playwright cypress selenium
        rspec minitest junit nextest mock mocks mocking stub stubs fixture fixtures coverage
        assertion assertions assert asserts snapshot snapshots tdd e2e fuzz suite table-driven"""
    ),
    "tooling": word_set(
        """npm npx pnpm yarn bun deno pip pip3 uv poetry pipenv pdm conda venv virtualenv cargo
        maven mvn gradle bazel cmake makefile webpack vite parcel rollup esbuild docker podman
        kubectl helm terraform ansible eslint prettier biome ruff black yapf flake8 pylint isort
        mypy pyright clippy rustfmt gofmt rubocop lint linter linting formatter grep ripgrep rg sed
        curl wget sudo brew apt lockfile lockfiles dependency dependencies packages ci python3"""
    ),
    "style": word_set(
        """tabs spaces indent indentation quotes semicolons commas braces whitespace comments
        docstring docstrings jsdoc naming names snake_case camelcase pascalcase kebab-case emoji
        emojis spelling f-strings const var imports exports annotations hints ternary ternaries
        lambdas enums returns abbreviations styles tailwind css wildcard unwrap any-types"""
    ),
    "api": word_set(
        """api apis endpoint endpoints graphql grpc openapi http json responses pagination axios
        fetch httpx requests aiohttp headers webhooks zod yup pydantic lodash jquery moment dayjs
        date-fns pathlib os.path logger logging console.log print println utc timestamps"""
    ),
    "architecture": word_set(
        """layer layers services controllers handlers modules components classes functions hooks
        interfaces inheritance composition injection singleton singletons global globals orm
        sql queries migration migrations redux zustand exceptions errors async await callbacks
        promises dataclasses factory factories monorepo barrel logic config variables types dates"""
    ),
    "convention": word_set(
        """git commit commits committing push pushing rebase squash merging branches changelog
        readme docs documentation secrets credentials tokens vendor generated todos hardcode"""
    ),
}
TECHNICAL = frozenset().union(*CATEGORY_WORDS.values(), *map(word_set, RIVALS)) - {
    "single",
    "double",
}


def tokens(text: str) -> list[str]:
    """Lower-case words, with paths, flags and names such as `os.path` left whole."""
    spaced = text.lower().replace("’", "'").replace("—", " ").replace("()", " ")
    return [word for chunk in spaced.split() if (word := chunk.strip("`'\"“”*()[],;:!?."))]


def guess_category(sentence: str) -> str:
    words = tokens(sentence)
    counts = {name: sum(w in known for w in words) for name, known in CATEGORY_WORDS.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else "convention"
