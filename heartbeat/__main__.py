from heartbeat.cli import main

main()
