from offline.exports.conftest import export  # noqa: F401
