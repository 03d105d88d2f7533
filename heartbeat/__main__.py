from heartbeat.faces.cli import main

main()
