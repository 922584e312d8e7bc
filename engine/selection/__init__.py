"""Small heads on a frozen encoder that choose a sentence, an approved answer or a guide's next step."""
