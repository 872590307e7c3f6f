from xgbjob.cli import console

console()
