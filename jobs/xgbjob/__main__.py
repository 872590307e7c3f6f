from xgbjob.commands.cli import console

console()
