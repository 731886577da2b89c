package keymap

// The commands of the Kafka part of the Cutover screen.
const (
	KafkaMoves    Command = "kafka-moves"
	KafkaPlan     Command = "kafka-plan"
	KafkaSettings Command = "kafka-settings"
)

func kafkaScreen() Group {
	return Group{Title: "Cutover to Kafka", Bindings: []Binding{
		{KafkaMoves, []string{"K"}, "Switch between migrations and the move to Kafka"},
		{KafkaPlan, []string{"o"}, "The whole plan, with what needs a decision"},
		{KafkaSettings, []string{"b"}, "Set Kafka's brokers, its login and the map file"},
	}}
}
